pytest_plugins = ["testbed.servers"]
