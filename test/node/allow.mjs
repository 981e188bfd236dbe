// A person at a phone: opens the address in Chromium, which runs no script, and allows the client with $TOKEN.
// It first gives a wrong token, and notes what the pages say in page.txt and how they look in page.png.
import { execSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { chromium } from 'playwright-core';

const browser = await chromium.launch({
  executablePath: execSync('command -v chromium').toString().trim(),
  args: ['--disable-background-networking', '--disable-component-update', '--disable-quic'],
});
const page = await browser.newPage({ javaScriptEnabled: false, viewport: { width: 375, height: 720 } });
await page.goto(process.argv[2]);
await page.getByLabel('Your token').fill('wrong');
await page.keyboard.press('Enter');
await page.getByRole('alert').getByText('not known').waitFor();
const form = await page.innerText('body');
await page.screenshot({ path: 'page.png' });
await page.getByLabel('Your token').fill(process.env.TOKEN);
// The person clicks twice.
const { x, y } = await page.getByRole('button', { name: 'Allow' }).boundingBox();
await page.mouse.click(x + 9, y + 9);
await page.mouse.click(x + 9, y + 9, { delay: Number(process.env.CLICK_MS ?? 100) });
await page.waitForURL(/\/callback/);
const last = await page.innerText('body');
await browser.close();
appendFileSync('page.txt', `${form}\n${last}\n`);
