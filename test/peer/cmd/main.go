// Command peer runs the test peers on stdio.
package main

import (
	"log"
	"os"

	"mcpq/test/peer"
)

func main() {
	if err := peer.Main(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
