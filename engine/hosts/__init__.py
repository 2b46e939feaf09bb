"""The two ttnns that turn a script's ops into programs."""
