"""The price table: TOML files read by `cacheworth.catalog`."""
