// oidc-provider on a port, issuing JWTs for any resource. It prints each grant and revocation.
import Provider from 'oidc-provider';

const port = Number(process.argv[2]);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  scopes: ['openid', 'offline_access', 'tools'],
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      // Short enough that every command has to refresh, and long enough for the proxy's allowance for clocks.
      getResourceServerInfo: (_, resource) => ({ scope: 'tools', audience: resource, accessTokenFormat: 'jwt', accessTokenTTL: 1 }),
    },
  },
});
provider.on('grant.success', (context) => console.log('granted', context.oidc.params.grant_type));
provider.on('grant.revoked', () => console.log('revoked'));
provider.listen(port, '127.0.0.1');
