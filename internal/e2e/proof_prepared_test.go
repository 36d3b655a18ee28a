package e2e_test

import "testing"

func TestProofSeesIgnoredFilesInNewFolders(t *testing.T) {
	const virtualenv = `mkdir -p env/bin && echo '*' > env/.gitignore && ln -s /bin/sh env/bin/python`
	runProofCases(t, []proofCase{
		{
			name: "that prepare made",
			task: "prepare: [\"" + virtualenv + "; mkdir -p web/app/deps; touch web/app/deps/dep\"]\n" +
				"checks: [env/bin/python -c true && test -e web/app/deps/dep && test ! -e env/late && test ! -e web/empty]",
			command: rightFix + "; touch env/late; mkdir web/empty", after: "test -e env/late",
		},
		{
			name: "but not in the model's", task: "checks: [test ! -e env]",
			command: rightFix + "; " + virtualenv, after: "test -L env/bin/python",
		},
	})
}
