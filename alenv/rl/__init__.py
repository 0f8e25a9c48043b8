"""Wrappers and adapters for reinforcement learning on the environments."""
