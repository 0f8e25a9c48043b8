defaults: [sim-scenes, _self_]
grid: [8, 8]
