"""The saved file. `schema` says what it holds, and docs/recordings.md how it is laid out."""
