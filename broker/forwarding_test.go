package broker

import (
	"testing"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

func TestAFlappingBridgeMakesNoPoison(t *testing.T) {
	r := start(t)
	r.connect().sendTexts(orders, "0")
	far := &Forwarding{Route: []string{"far"}, TTL: 1, Filter: func(message.Destination) bool { return true }}
	for range 8 {
		bridge := &inbox{peer: r.connect()}
		var err error
		bridge.consumer, err = bridge.peer.Subscribe(&openwire.ConsumerInfo{Destination: orders, PrefetchSize: 1},
			SubscribeOptions{Attachment: bridge, Bridge: far}, nil)
		must(t, err)
		bridge.expect("0")
		bridge.peer.hangUp()
	}
	if got := r.connect().subscribe(orders).expect("0")[0].Redeliveries; got != 1 {
		t.Errorf("the message counts %d redeliveries, want 1", got)
	}
}
