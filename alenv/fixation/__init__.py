"""The fixation environment: sequential selection of the cells from which a scene is classified."""
