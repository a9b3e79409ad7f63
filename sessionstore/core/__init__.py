"""What every reference store shares above its storage: methods, retries, `aio` and watching."""
