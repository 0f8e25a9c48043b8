"""Plans and launches the Hydra sweeps of `alenv run`."""
