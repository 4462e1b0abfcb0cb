"""S3, Delta Lake and Iceberg. Each needs an extra, so location.py imports it only when used."""
