package drill

import (
	"context"
	"io"
	"net/http"
	"time"

	"baton/broker/admin/api"
)

// status is what a node says of itself at its admin address.
type status api.Status

var adminClient = &http.Client{Transport: &http.Transport{IdleConnTimeout: time.Second}, Timeout: time.Second}

// status gives the zero value if the node does not answer.
func (n *node) status(ctx context.Context) (s status) {
	if (api.Client{URL: "http://" + n.admin, HTTP: adminClient}).Get(ctx, "/api/status", nil, &s) != nil {
		return status{}
	}
	return s
}

func (n *node) metrics(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.admin+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := adminClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// standsBy reports whether the node is a slave that believes it could take over.
func (s status) standsBy() bool {
	return s.Role == "slave" && (s.Replication == nil || s.Replication.InSync)
}

// slaves returns how many slaves a replicating master has in sync, and the greatest lag among them.
func (s status) slaves() (inSync int, lag time.Duration, ok bool) {
	if s.Role != "master" || s.Replication == nil {
		return 0, 0, false
	}
	for _, member := range s.Replication.Members {
		if member.InSync && !member.Master {
			lag = max(lag, time.Duration(member.LagMillis+1)*time.Millisecond) // it was rounded down
			if member.Connected {
				inSync++
			}
		}
	}
	return inSync, lag, true
}
