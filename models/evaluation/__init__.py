"""Figures of merit. Every score that inpp shows or chooses by is computed here."""
