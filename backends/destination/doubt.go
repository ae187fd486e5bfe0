package destination

import "net/http"

// InDoubtAdvice ends the message of a write that may have been applied.
const InDoubtAdvice = "It may or may not have been applied. Do not send it again before you have read the data to see whether it took effect."

// InDoubt reports whether a write that failed with this status may have been
// applied all the same. A server can fail after its commit, such as while it
// encodes the answer, and its error looks no different then.
func InDoubt(status int) bool {
	return status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// Caveats returns the warnings for a write whose status is no failure, but does
// not say that all of it was made either.
func Caveats(status int) []string {
	const advice = " Read the data to see the outcome."
	switch status {
	case http.StatusAccepted:
		return []string{"The backend has accepted the write but may not have finished it." + advice}
	case http.StatusMultiStatus:
		return []string{"The backend answers for each part of the write by itself, and some may have failed." + advice}
	case http.StatusNotModified:
		return []string{"The backend says that the data was not modified." + advice}
	}
	return nil
}
