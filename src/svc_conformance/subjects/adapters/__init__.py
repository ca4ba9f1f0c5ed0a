"""The built-in adapters. They use the same interface as a user's adapter."""
