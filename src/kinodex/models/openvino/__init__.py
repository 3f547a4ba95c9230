"""Building, quantising and running OpenVINO graphs, whatever model they hold."""
