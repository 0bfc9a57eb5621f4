import { notice, refusal, warning } from '../../../model/finding.ts';

export { notice, refusal, warning } from '../../../model/finding.ts';
