"""Users' tables and files, read as rows."""
