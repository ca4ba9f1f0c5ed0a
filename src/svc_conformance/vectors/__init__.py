"""Test vectors: models, queries and expected outputs as JSON, for ports in any language."""
