# agentrun, beside the toolchain that a task's commands need. From the root of agentrun's checkout:
#
#   docker build -f examples/workflows/kubernetes/Dockerfile -t agentrun .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -tags urfave_cli_no_docs -ldflags '-s -w' -o /agentrun .

# Any image with a shell and CA certificates will do: name your project's.
FROM golang:1.26
COPY --from=build /agentrun /usr/local/bin/agentrun
RUN useradd --create-home --uid 10001 agent
ENV HOME=/home/agent GOPATH=/home/agent/go
USER 10001
CMD ["agentrun", "--help"]
