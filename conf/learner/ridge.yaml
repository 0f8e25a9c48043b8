# Class-weighted ridge regression on one-hot labels. The default on region tasks.
_target_: alenv.query.ridge.Ridge
alpha: 100.0
balance: 0.5
whiten: true
