"""The built-in agents, one for each module. Their default parameters are in conf/agent."""
