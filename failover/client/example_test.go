package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"baton/failover/client"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// BATON_URL is such as failover:(stomp://a:61613,stomp://b:61613).
func Example() {
	ctx := context.Background()
	c, err := client.Dial(ctx, os.Getenv("BATON_URL"), client.Options{})
	check(err)
	defer c.Close(ctx)

	check(c.Send(ctx, client.Message{Destination: "/queue/greetings", Body: []byte("hello")}))

	greetings, err := c.Subscribe(ctx, "/queue/greetings", client.SubscribeOptions{})
	check(err)
	d, err := greetings.Receive(ctx)
	check(err)
	fmt.Printf("%s\n", d.Body)
	check(d.Ack().Wait(ctx))
	// Output: hello
}

// Sends that do not wait for each other share the broker's disk syncs.
func ExampleClient_SendAsync() {
	ctx := context.Background()
	c, err := client.Dial(ctx, os.Getenv("BATON_URL"), client.Options{})
	check(err)
	defer c.Close(ctx)

	var receipts []*client.Receipt
	for i := range 100 {
		receipt, err := c.SendAsync(ctx, client.Message{Destination: "/queue/readings", Body: fmt.Append(nil, i)})
		check(err)
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		check(receipt.Wait(ctx))
	}
	fmt.Println(len(receipts), "stored")
	// Output: 100 stored
}

func ExampleOutboxOptions() {
	ctx := context.Background()
	directory, err := os.MkdirTemp("", "outbox")
	check(err)
	defer os.RemoveAll(directory)
	c, err := client.Dial(ctx, os.Getenv("BATON_URL"), client.Options{Outbox: client.OutboxOptions{Directory: directory}})
	check(err)
	defer c.Close(ctx)

	check(c.Send(ctx, client.Message{Destination: "/queue/sales", Body: []byte("1 coffee")}))
	fmt.Println("on the local disk, whether or not a broker is up")
	check(c.Flush(ctx))
	fmt.Println("at the broker")
	// Output:
	// on the local disk, whether or not a broker is up
	// at the broker
}

// With NameServers in place of Groups, the router finds the groups itself.
func ExampleRouter() {
	ctx := context.Background()
	r, err := client.NewRouter(ctx, client.RouterOptions{
		Groups: map[string]string{"east": os.Getenv("BATON_URL"), "west": os.Getenv("BATON_OTHER_URL")},
	})
	check(err)
	defer r.Close(ctx)

	for _, step := range []string{"placed", "paid", "shipped"} {
		check(r.Send(ctx, "order-17", client.Message{Destination: "/queue/orders", Body: []byte(step)}))
	}
	orders, err := r.Subscribe(ctx, "/queue/orders", client.SubscribeOptions{})
	check(err)
	for range 3 {
		d, err := orders.Receive(ctx)
		check(err)
		fmt.Printf("%s\n", d.Body)
		d.Ack()
	}
	// Output:
	// placed
	// paid
	// shipped
}
