"""The clamd protocol, the HTTP API and the review page, over one Scanner."""
