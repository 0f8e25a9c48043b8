"""Acquisition functions and models that agents are built from. No environment imports them."""
