# The parts of a scripted ACP agent, for bash. A test adds what it does in its turn.

send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }

# Reads a request into $line, and its id into $id.
receive() {
  IFS= read -r line || exit 0
  id=${line#*\"id\":}
  id=${id%%,*}
}
answer() { send "\"id\":$id,\"result\":$1"; }
fail() { send "\"id\":$id,\"error\":{\"code\":$1,\"message\":\"$2\"}"; }

# Goes as far as the prompt, which it leaves in $prompt, and the request that opened the session in $opened.
# $SESSION holds further fields of the session, and $CAN further capabilities.
begin() {
  receive
  answer "{\"protocolVersion\":1,\"agentCapabilities\":{\"loadSession\":${LOADS:-false},\"promptCapabilities\":{\"image\":${IMAGES:-false}}${CAN:+,$CAN}}}"
  receive
  opened=$line
  [[ $opened == *session/load* ]] && say "an echo of the past"
  answer "{\"sessionId\":\"s\"${SESSION:+,$SESSION}}"
  receive
  if [[ $line == *session/set_* ]]; then
    printf '%s\n' "$line" >>"${ANSWERS:-/dev/null}"
    answer '{}'
    receive
  fi
  prompt=$line
}
end() { answer "{\"stopReason\":\"${1:-end_turn}\"}"; }

update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{\"sessionUpdate\":\"$1\",$2}}"; }
say() { update agent_message_chunk "\"content\":{\"type\":\"text\",\"text\":\"$1\"}"; }
announce() { update tool_call "\"toolCallId\":\"$1\",\"title\":\"$1\",\"kind\":\"$2\",\"status\":\"$3\",\"rawInput\":{$4}"; }

# ask METHOD PARAMETERS leaves the answer in $reply, and appends it to the file $ANSWERS.
ask() {
  send "\"id\":\"q\",\"method\":\"$1\",\"params\":{\"sessionId\":\"s\",$2}"
  IFS= read -r reply
  printf '%s\n' "${3:-$1} ${reply#*\"q\",}" >>"${ANSWERS:-/dev/null}"
}

# permit NAME KIND INPUT [OPTIONS]
permit() {
  local kind options=
  for kind in ${4:-allow_always allow_once reject_always reject_once}; do
    options+="{\"optionId\":\"$kind\",\"kind\":\"$kind\",\"name\":\"$kind\"},"
  done
  ask session/request_permission "\"toolCall\":{\"toolCallId\":\"$1\",\"title\":\"$1\",\"kind\":\"$2\",\"rawInput\":{$3}},\"options\":[${options%,}]" "$1"
}

# start PARAMETERS creates a terminal, and leaves the parameter that names it in $terminal.
start() {
  ask terminal/create "$1"
  terminal=${reply##*\{}
  terminal=${terminal%%\}*}
}
run() { start "$1" && ask terminal/wait_for_exit "$terminal" && ask terminal/output "$terminal" && ask terminal/release "$terminal"; }

fix() { echo 'echo $((2 + 1))' >calc.sh; }
