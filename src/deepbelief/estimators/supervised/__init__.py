"""The deep belief classifier and regressor."""
