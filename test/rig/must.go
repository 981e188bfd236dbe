package rig

// Failer is the part of testing.TB that Must needs.
type Failer interface {
	Helper()
	Fatal(args ...any)
}

// Must ends a test on an error: Must(os.ReadFile(path))(t).
func Must[T any](value T, err error) func(Failer) T {
	return func(t Failer) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
