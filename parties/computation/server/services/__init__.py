"""gRPC handlers. Each decodes, calls one plain function and encodes."""
