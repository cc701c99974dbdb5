"""What every kind of run shares on the server: its checkpoint, offer and participants."""
