package patch

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhichNullsAreRefused(t *testing.T) {
	const result = "hostname: a, securityContext: {}, tolerations: [{key: a}], containers: [{name: web, workingDir: /}]"
	for written, refused := range map[string]string{
		"hostname: null":   "spec.hostname",
		"containers: null": "spec.containers",
		"containers: [{name: web, workingDir: null}]": `spec.containers[name="web"].workingDir`,
		"containers: [{name: web, args: null}]":       "",
		"subdomain: null":                             "",
		"securityContext: null":                       "",
		"tolerations: [{key: null}]":                  "",
	} {
		t.Run(written, func(t *testing.T) {
			g := NewWithT(t)
			declared, err := builtIn.Fields(podWith(g, written))
			g.Expect(err).NotTo(HaveOccurred())

			err = refuseNulls(podWith(g, written), declared, podWith(g, result))

			if refused == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring("sets " + refused + " to null")))
			}
		})
	}
}
