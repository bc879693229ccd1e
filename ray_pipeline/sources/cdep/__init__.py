"""The stenogram archive of the Romanian Chamber of Deputies."""
