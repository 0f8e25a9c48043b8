# scikit-learn's handwritten digits, for ordinary pool-based classification.
_target_: alenv.datasets.digits.generate_pool_task
