"""The live loop: review what scans recorded, label it, and adapt the models to the labels."""
