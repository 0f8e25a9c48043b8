"""The labelling loop of `alenv suggest`, which selects the frames of a drive to label next."""
