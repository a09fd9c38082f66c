"""The networks and nothing else: building one, saving it, and running a saved one."""
