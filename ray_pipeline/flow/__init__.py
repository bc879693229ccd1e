"""The Ray Data graphs and the resource plan."""
