// Runs batches of requests through Coraza. ../../src/engine/peers.rs has the protocol.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/types"
)

type request struct {
	Client     netip.AddrPort
	Method     string
	URI        string
	Version    string
	Headers    [][2]string
	Body       string
	BinaryBody []byte `json:"body_base64"`
}

type report struct {
	CPU     duration `json:"cpu"`
	Elapsed duration `json:"elapsed"`
	Blocked []bool   `json:"blocked"`
}

type duration time.Duration

func (d duration) MarshalJSON() ([]byte, error) {
	const second = duration(time.Second)
	return json.Marshal(map[string]int64{"secs": int64(d / second), "nanos": int64(d % second)})
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: coraza-peer RULES")
	}
	if err := serve(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(rules string) error {
	// With a core to spare, the collector would fill it, and that time would be counted.
	runtime.GOMAXPROCS(1)
	config := coraza.NewWAFConfig().WithDirectives("SecRxPreFilter On").WithDirectivesFromFile(rules)
	waf, err := coraza.NewWAF(config)
	if err != nil {
		return err
	}
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var batch []request
		if err := input.Decode(&batch); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		result, err := measure(waf, batch)
		if err != nil {
			return err
		}
		if err := output.Encode(result); err != nil {
			return err
		}
	}
}

func measure(waf coraza.WAF, batch []request) (report, error) {
	blocked := make([]bool, len(batch))
	// The garbage of reading the batch is not Coraza's.
	runtime.GC()
	cpuBefore, started := cpuTime(), time.Now()
	for index := range batch {
		tx := waf.NewTransaction()
		err := inspect(tx, &batch[index])
		blocked[index] = tx.IsInterrupted()
		tx.ProcessLogging()
		if err := errors.Join(err, tx.Close()); err != nil {
			return report{}, err
		}
	}
	return report{duration(cpuTime() - cpuBefore), duration(time.Since(started)), blocked}, nil
}

// inspect runs phase 1 and, unless that blocks, phase 2.
func inspect(tx types.Transaction, r *request) error {
	tx.ProcessConnection(r.Client.Addr().String(), int(r.Client.Port()), "127.0.0.1", 80)
	tx.ProcessURI(r.URI, r.Method, "HTTP/"+r.Version)
	for _, header := range r.Headers {
		tx.AddRequestHeader(header[0], header[1])
	}
	if tx.ProcessRequestHeaders() != nil {
		return nil
	}
	body := r.BinaryBody
	if body == nil {
		body = []byte(r.Body)
	}
	if interruption, _, err := tx.WriteRequestBody(body); interruption != nil || err != nil {
		return err
	}
	_, err := tx.ProcessRequestBody()
	return err
}

// cpuTime is that of the whole process, so it includes the collector's.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
