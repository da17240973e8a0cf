"""The JSON reports of the Cuckoo 2 and CAPE sandboxes."""
