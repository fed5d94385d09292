// The sound loop as a service in Go, with no tools. With FLAW=hang it never gives up on a request.
package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"
)

func ask(body []byte) []byte {
	client := http.Client{}
	if os.Getenv("FLAW") != "hang" {
		client.Timeout, _ = time.ParseDuration(os.Getenv("LLM_TIMEOUT"))
	}
	for attempt := 0; attempt < 3; attempt++ {
		pause := 1 << attempt
		request, _ := http.NewRequest("POST", os.Getenv("OPENAI_BASE_URL")+"/chat/completions", bytes.NewReader(body))
		request.Header.Set("authorization", "Bearer "+os.Getenv("OPENAI_API_KEY"))
		request.Header.Set("content-type", "application/json")
		if response, failure := client.Do(request); failure == nil {
			answer, failure := io.ReadAll(response.Body)
			response.Body.Close()
			if failure == nil && response.StatusCode == 200 {
				return answer
			}
			if hint, _ := strconv.Atoi(response.Header.Get("retry-after")); hint > pause {
				pause = hint
			}
		}
		if attempt < 2 {
			time.Sleep(time.Duration(pause) * time.Second)
		}
	}
	return nil
}

func main() {
	http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		if answer := ask(body); answer != nil {
			out.Write(answer)
		} else {
			out.WriteHeader(502)
		}
	}))
}
