package shell

import (
	"cmp"
	"slices"
	"strings"
)

const reasonWrapper = "a wrapper whose command can't be told from its options"

// A wrapper is a program that runs its operands as a command.
type wrapper struct {
	optionSet
	skip      int  // operands before the command, such as timeout's duration
	free      bool // it does nothing else, so the command behind it is all that needs a rule
	assigns   bool // NAME=VALUE may stand before the command
	joins     bool // the operands are joined and given to sh
	addsInput bool // it adds words from its input
}

var timeout = wrapper{free: true, skip: 1, optionSet: optionSet{
	flags: "vfp", valued: "ks", long: "foreground preserve-status verbose kill-after= signal=",
}}

var wrappers = map[string]wrapper{
	"env": {free: true, assigns: true, optionSet: optionSet{
		flags: "iv", valued: "uC", long: "ignore-environment unset= chdir=",
	}},
	"timeout":  timeout,
	"gtimeout": timeout,
	"nice":     {free: true, optionSet: optionSet{flags: "0123456789", valued: "n", long: "adjustment="}},
	"ionice":   {free: true, optionSet: optionSet{flags: "t", valued: "cn", long: "ignore class= classdata="}},
	"nohup":    {free: true},
	"setsid":   {free: true, optionSet: optionSet{flags: "cfw", long: "ctty fork wait"}},
	"stdbuf":   {free: true, optionSet: optionSet{valued: "ioe", long: "input= output= error="}},
	"time": {free: true, optionSet: optionSet{
		flags: "alpqv", valued: "fo", long: "append portability quiet verbose format= output=",
	}},
	"xargs": {free: true, addsInput: true, optionSet: optionSet{
		flags: "0rtx", valued: "adEILnPs", attached: "eil",
		long: "null no-run-if-empty verbose exit replace arg-file= delimiter= max-args= max-procs= max-chars=",
	}},
	"sudo": {assigns: true, optionSet: optionSet{
		flags: "AbEHknPS", valued: "CDgpTu",
		long: "askpass background preserve-env set-home non-interactive stdin chdir= group= prompt= user=",
	}},
	"doas": {optionSet: optionSet{flags: "n", valued: "u"}},
	"flock": {skip: 1, optionSet: optionSet{
		flags: "sexnoFu", valued: "wE", long: "shared exclusive nonblock close timeout= wait=",
	}},
	"taskset":  {skip: 1, optionSet: optionSet{flags: "ac", long: "cpu-list"}},
	"chrt":     {skip: 1, optionSet: optionSet{flags: "bfior"}},
	"strace":   {optionSet: optionSet{flags: "cCfqrtTvxy", valued: "es"}},
	"ltrace":   {optionSet: optionSet{flags: "cCfqrtTvxy", valued: "es"}},
	"xvfb-run": {optionSet: optionSet{flags: "a", valued: "ns", long: "auto-servernum server-args="}},
	"watch":    {joins: true, optionSet: optionSet{flags: "bcegt", valued: "n", attached: "d", long: "interval="}},

	"busybox": {}, "toybox": {}, "unbuffer": {}, "caffeinate": {}, "fakeroot": {}, "chronic": {},
}

// startsUnseenCode lists the shells of other dialects, and the wrappers whose arguments are a language of their own.
func startsUnseenCode(name string) bool {
	return slices.Contains([]string{
		"zsh", "ksh", "mksh", "fish", "csh", "tcsh", "su", "runuser", "sg", "pkexec", "chroot", "unshare", "nsenter",
		"setpriv", "prlimit", "setarch", "bwrap", "script", "parallel",
	}, name)
}

func (w *walker) wrapped(c call, wrap wrapper, plain bool) {
	options, operands, ok := wrap.parse(c.args[1:])
	if len(c.args) == 2 && (c.args[1].Text == "--version" || c.args[1].Text == "--help") {
		w.emit(c, false)
		return
	}
	skipped := operands[:min(wrap.skip, len(operands))]
	if !ok || slices.ContainsFunc(skipped, func(arg Word) bool { return !arg.single() }) {
		w.unresolved(c.text(), reasonWrapper)
		w.emit(c, false)
		return
	}
	for _, arg := range skipped {
		if arg.mayBeOption() {
			w.requireNumber(arg.node, reasonWrapper)
		}
	}
	inner := call{args: operands[len(skipped):], env: c.env, input: c.input, via: external}
	if wrap.assigns {
		inner = w.takeAssignments(inner)
		if dir, ok := options.value("chdir", "D", "C"); ok {
			w.dirs = w.destinations(dir, true)
		}
	}
	if wrap.addsInput {
		inner = w.addInput(inner, options)
	}
	switch {
	case len(inner.args) == 0:
	case strings.HasPrefix(inner.args[0].Text, "-"):
		w.unresolved(c.text(), reasonWrapper)
	case wrap.joins:
		w.withPrefix(c.env, func() { w.posixCode(c, joinWords(inner.args)) })
	default:
		w.nested(func() { w.run(inner) })
	}
	opensFile := wrap.addsInput && options.any("a", "arg-file") || c.args[0].Text == "time" && options.any("o", "output")
	unsets := wrap.assigns && options.any("i", "u", "ignore-environment", "unset")
	w.emit(c, wrap.free && plain && len(inner.args) > 0 && !opensFile && !unsets)
}

func (w *walker) takeAssignments(c call) call {
	for len(c.args) > 0 && c.args[0].single() {
		name, _, ok := strings.Cut(c.args[0].Text, "=")
		if !ok {
			break
		}
		if w.checkName(c.args[0].written, name) {
			w.note(c.args[0].written, name, unknownWord(), false)
		}
		c.env, c.args = append(slices.Clip(c.env), c.args[0]), c.args[1:]
	}
	return c
}

// addInput puts holes where xargs puts its input.
func (w *walker) addInput(c call, options options) call {
	c.input, w.piped = nil, false
	if len(c.args) == 0 {
		c.args = []Word{literalWord("echo")}
	}
	replaces := false
	for _, name := range []string{"I", "i", "replace"} {
		if mark, ok := options[name]; ok {
			mark.Text = cmp.Or(mark.Text, "{}")
			c.args, replaces = withHoles(c.args, mark, false), true
		}
	}
	// A later -n or -L cancels -I.
	if !replaces || options.any("n", "L", "l", "max-args") {
		c.args = append(slices.Clip(c.args), Word{Text: hole, value: hole, written: hole, splits: true})
	}
	return c
}

func withHoles(args []Word, mark Word, many bool) []Word {
	args = slices.Clone(args)
	for i := range args {
		switch arg := &args[i]; {
		case !mark.Known() || !arg.Known():
			arg.Text, arg.value, arg.node = hole, hole, nil
		case strings.Contains(arg.Text, mark.Text):
			arg.Text, arg.value, arg.node = strings.ReplaceAll(arg.Text, mark.Text, hole), hole, nil
			arg.many = many
		}
	}
	return args
}
