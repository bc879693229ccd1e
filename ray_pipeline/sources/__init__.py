"""Where recordings come from: folders, manifests, URLs, the parliament, labelled corpora."""
