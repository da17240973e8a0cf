"""The parts that several containers are built from."""
