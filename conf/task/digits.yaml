_target_: alenv.datasets.digits.generate_task
grid: [4, 4]
