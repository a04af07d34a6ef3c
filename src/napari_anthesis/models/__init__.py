"""Networks, devices and the model file."""
