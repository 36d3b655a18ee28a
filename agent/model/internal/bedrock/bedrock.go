// Package bedrock reaches Claude on Amazon Bedrock: its address, its signatures, its stream and its errors.
package bedrock

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"agentrun/agent/model"
	"agentrun/agent/model/internal/messages"
	"agentrun/agent/model/internal/wire"
	"agentrun/internal/login"
)

// Origin returns the address of a region's service.
func Origin(region string) string { return "https://bedrock-runtime." + region + ".amazonaws.com" }

// Messages has an endpoint speak as Bedrock does, and returns how that serves a model's Messages API.
func Messages(e *wire.Endpoint, region, name string) messages.Cloud {
	e.Frames, e.Advise = readFrames, adviser(region)
	e.Header.Set("Accept", cmp.Or(e.Header.Get("Accept"), "application/json"))
	betas := strings.Fields(strings.ReplaceAll(strings.Join(e.Header.Values("Anthropic-Beta"), " "), ",", " "))
	e.Header.Del("Anthropic-Beta")
	path := "/model/" + url.PathEscape(name) + "/invoke-with-response-stream" // the name may be an ARN, with a slash
	return messages.Cloud{Path: path, Version: "bedrock-2023-05-31", PathStreams: true, Betas: betas}
}

// DefaultRegion returns the region that the environment or its profile names, or "".
func DefaultRegion(getenv func(string) string) string {
	if region := cmp.Or(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION")); region != "" {
		return region
	}
	name := cmp.Or(getenv("AWS_PROFILE"), getenv("AWS_DEFAULT_PROFILE"), config.DefaultSharedConfigProfile)
	profile, _ := config.LoadSharedConfigProfile(context.Background(), name, func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles = []string{cmp.Or(getenv("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename())}
		o.CredentialsFiles = []string{
			cmp.Or(getenv("AWS_SHARED_CREDENTIALS_FILE"), config.DefaultSharedCredentialsFilename()),
		}
	})
	return profile.Region
}

// Credentials returns the cache of the credentials from AWS's usual chain.
func Credentials(region string) *login.Cache {
	return login.Shared("AWS_CREDENTIALS", []string{region}, func(ctx context.Context) (*login.Credential, error) {
		ctx, cancel := context.WithTimeout(ctx, login.Timeout)
		defer cancel()
		login.Discover(os.Getenv) // token files are replaced as they expire
		// The files too are read anew each time, since a tool such as aws sso login may have rewritten them.
		cfg, err := loadConfig(ctx, region)
		if err != nil {
			return nil, explainSignIn(err)
		}
		found, err := cfg.Credentials.Retrieve(ctx)
		if err != nil {
			return nil, explainSignIn(err)
		}
		c := &login.Credential{Key: found.SecretAccessKey, KeyID: found.AccessKeyID, SessionToken: found.SessionToken}
		c.Source = "AWS credentials from " + found.Source
		if found.CanExpire {
			c.Expires = found.Expires
		}
		return c, nil
	})
}

// loadConfig also has STS follow AWS_ENDPOINT_URL and a profile's endpoint_url, as the AWS CLI does.
// The SDK reads those only after it has made its clients, so it would send an identity token past them.
func loadConfig(ctx context.Context, region string) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{config.WithRegion(region), config.WithLogger(logging.Nop{})}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil || cfg.BaseEndpoint == nil {
		return cfg, err
	}
	redirect := func(o *sts.Options) { o.BaseEndpoint = cmp.Or(o.BaseEndpoint, cfg.BaseEndpoint) }
	return config.LoadDefaultConfig(ctx, append(options,
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), redirect)
			}
		}),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), redirect)
			}
		}))...)
}

func explainSignIn(err error) *model.Error {
	e := &model.Error{
		Class: model.Auth, Message: "cannot sign in to AWS: " + err.Error(),
		Hint: "check the profile, or the role's trust policy and its identity token; " +
			"aws sts get-caller-identity tries the same",
	}
	var answer interface{ HTTPStatusCode() int }
	_, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case strings.Contains(e.Message, "no EC2 IMDS role found"): // the chain's last resort
		e.Message = "found no AWS credentials in the environment, a profile, or an instance's role"
		e.Hint = "set AWS_BEARER_TOKEN_BEDROCK to a Bedrock API key, or sign in as for the AWS CLI"
	case unreachable, errors.Is(err, context.DeadlineExceeded), errors.As(err, &answer) && answer.HTTPStatusCode() >= 500:
		e.Class, e.Hint = model.Unavailable, "check that this machine can reach the service that issues its credentials"
	}
	return e
}

// Signer returns a function that signs a request with SigV4.
func Signer(region string) func(*http.Request, []byte, *login.Credential) error {
	signer := v4.NewSigner()
	return func(req *http.Request, body []byte, c *login.Credential) error {
		sum := sha256.Sum256(body)
		keys := aws.Credentials{AccessKeyID: c.KeyID, SecretAccessKey: c.Key, SessionToken: c.SessionToken}
		return signer.SignHTTP(req.Context(), keys, req, hex.EncodeToString(sum[:]), "bedrock", region, time.Now())
	}
}
