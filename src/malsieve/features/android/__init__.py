"""An app's features, after Wang's "AI Based Antivirus" (Baidu, 2016): structure, flags and tokens."""
