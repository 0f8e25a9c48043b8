"""Runs agents in environments: rollouts, jobs, replay and the agent contract checks."""
