"""Finds agents, tasks, learners, feature extractors and suites by name, and builds them.

A name is a YAML file in alenv's conf/<group> or in ./conf/<group>, an entry point in the group
`alenv.<group>`, or `module.Class`.
"""
