"""How long labels take, which rows get one, and the weights that follow."""
