"""The saved file, format version 2. `schema` says what it holds, and docs/recordings.md how it is laid out."""
