"""The wire between parties: stubs, the array codec, identities and channels."""
