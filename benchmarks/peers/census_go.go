// A census with Go's net/http alone: look up, verify, read a head, keep nothing. Arguments: LIST CA_FILE
package main

import (
	"crypto/tls"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

const atOnce = 200

func main() {
	os.Setenv("SSL_CERT_FILE", os.Args[2])
	listing, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	hosts := strings.Fields(string(listing))
	classic := &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256}}
	client := http.Client{
		Timeout:   10 * time.Second,
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: classic},
	}
	counts := make(chan int)
	for lane := 0; lane < atOnce; lane++ {
		go func(place int) {
			heads := 0
			for ; place < len(hosts); place += atOnce {
				if response, err := client.Get("https://" + hosts[place]); err == nil {
					response.Body.Close()
					heads++
				}
			}
			counts <- heads
		}(lane)
	}
	total := 0
	for lane := 0; lane < atOnce; lane++ {
		total += <-counts
	}
	fmt.Println(total)
}
