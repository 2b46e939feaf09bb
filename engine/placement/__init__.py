"""Where a tensor's bytes live: shapes, pages, shards, banks and the allocator."""
