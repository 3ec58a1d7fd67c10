"""The best fixed blend of forecasts in hindsight. Floats propose it, and tangents in ball arithmetic certify it."""
