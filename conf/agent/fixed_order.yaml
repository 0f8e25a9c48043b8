_target_: alenv.agents.fixed_order.FixedOrder
